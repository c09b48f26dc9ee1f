/** Something that a script did, in the form of the audit log. No secret's value is in it. */
export type SandboxEvent =
  | { readonly event: "fetch"; readonly url: string; readonly status?: string; readonly duration_ms?: number }
  | { readonly event: "redirect"; readonly url: string; readonly details: { readonly from: string } }
  | {
      readonly event: "secret-access";
      readonly secretName: string;
      readonly url: string;
      readonly status: "allowed" | "denied";
    }
  | { readonly event: "action-log"; readonly status: string; readonly details: { readonly message: string } };

export type OnEvent = (event: SandboxEvent) => void;
