import { z } from "toolwright";
import app from "../toolwright.config.ts";

const BATCH = 100;

export default app.tool({
  description: "Send a newsletter to a mailing list, after a trial copy and an approval, and report the bounces",
  args: {
    list: z.enum(["customers", "staff"]),
    subject: z.string().min(1),
    bounceMinutes: z.number().min(0).default(60).describe("How long to wait for bounces"),
  },
  output: { sent: z.int(), bounced: z.array(z.string()) },
  openWorld: true,
  task: true,
  async execute({ list, subject, bounceMinutes }, { services: { mailer }, step, input, consent, sleep, progress }) {
    // In a step, so that those who are approved are those who get it, however long the approval takes.
    const subscribers = await step("load", () => mailer.subscribers(list), { label: "Loading the list" });

    const { address } = await input("trial", "Where should a trial copy go?", { address: z.email() });
    await step("trial", ({ idempotencyKey }) => mailer.send({ to: [address], subject }, idempotencyKey));
    await consent("send", "Does the trial copy look right, and may it go out?", {
      context: { recipients: subscribers.length, first: subscribers.slice(0, 3) },
      timeout: "7d",
    });

    for (let start = 0; start < subscribers.length; start += BATCH) {
      const to = subscribers.slice(start, start + BATCH);
      await step(`batch from ${start}`, ({ idempotencyKey }) => mailer.send({ to, subject }, idempotencyKey));
      const sent = start + to.length;
      progress({ percent: (100 * sent) / subscribers.length, message: `Sent ${sent} of ${subscribers.length}` });
    }

    await sleep("bounces", bounceMinutes * 60_000);
    return { sent: subscribers.length, bounced: await step("count bounces", () => mailer.bounces()) };
  },
});
