import type { Command } from "commander";
import { operating, run, toMilliseconds } from "./common.ts";

/** The commands that operate a store. */
export function addOperating(program: Command): void {
  const consent = program.command("consent").description("approve calls, and manage standing consent");
  const consentCommands = (): Promise<object> => import("../commands/consent.ts");
  operating(consent, "list", "show the requests and grants")
    .option("--json", "print them as JSON")
    .action(run(consentCommands, "list"));
  operating(consent, "approve <id>", "show a call, and let it through once")
    .option("--yes", "do not ask first")
    .action(run(consentCommands, "approve"));
  operating(consent, "deny <id>", "remove a request").action(run(consentCommands, "deny"));
  operating(consent, "grant <tool>", "let a tool run without asking")
    .option("--user <id>", "for this user (default: local callers)")
    .option("--ttl <duration>", "for this long, such as 30m, 8h or 7d (default: 24h)", toMilliseconds)
    .action(run(consentCommands, "grant"));
  operating(consent, "revoke <tool>", "remove a tool's grants and unused approvals")
    .option("--user <id>", "only this user's")
    .action(run(consentCommands, "revoke"));

  operating(program, "migrate", "bring the store up to date")
    .option("--check", "change nothing; exit 1 if it is not up to date")
    .action(run(() => import("../commands/migrate.ts")));
}
