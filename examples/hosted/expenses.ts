import postgres from "postgres";

export interface Expense {
  id: string;
  purpose: string;
  cents: number;
  state: "open" | "paid" | "settled";
}

export type NewExpense = Omit<Expense, "state">;

/** The expenses of one company. */
export interface CompanyExpenses {
  /** An expense whose id is known already is skipped, so a step that is tried again adds nothing twice. */
  add(expenses: readonly NewExpense[]): Promise<void>;
  find(id: string): Promise<Expense | undefined>;
  open(): Promise<Expense[]>;
  all(): AsyncIterable<Expense[]>;
  markPaid(id: string): Promise<void>;
}

export interface Expenses {
  /** Tools reach the table only through this, so none can forget whose rows it wants. */
  of(company: string): CompanyExpenses;
  /** Notes that the bank has moved the money. Returns false if there is no such expense. */
  settle(id: string): Promise<boolean>;
  close(): Promise<void>;
}

const ROWS_AT_ONCE = 1000;

export async function openExpenses(url: string): Promise<Expenses> {
  const sql = postgres(url, { onnotice() {} });
  // Replicas start at the same time, and only one at a time may make the table.
  await sql.begin((first) => [
    first`SELECT pg_advisory_xact_lock(1)`,
    first`CREATE TABLE IF NOT EXISTS expenses (
      id TEXT PRIMARY KEY, company TEXT NOT NULL, purpose TEXT NOT NULL, cents INTEGER NOT NULL,
      state TEXT NOT NULL DEFAULT 'open')`,
  ]);

  const of = (company: string): CompanyExpenses => {
    const select = sql`SELECT id, purpose, cents, state FROM expenses WHERE company = ${company}`;
    return {
      async add(expenses) {
        const rows = expenses.map((expense) => ({ ...expense, company }));
        for (let start = 0; start < rows.length; start += ROWS_AT_ONCE)
          await sql`INSERT INTO expenses ${sql(rows.slice(start, start + ROWS_AT_ONCE))} ON CONFLICT DO NOTHING`;
      },
      find: async (id) => (await sql<Expense[]>`${select} AND id = ${id}`)[0],
      open: async () => [...(await sql<Expense[]>`${select} AND state = 'open' LIMIT 100`)],
      all: () => sql<Expense[]>`${select} ORDER BY purpose`.cursor(ROWS_AT_ONCE),
      async markPaid(id) {
        await sql`UPDATE expenses SET state = 'paid' WHERE company = ${company} AND id = ${id} AND state = 'open'`;
      },
    };
  };

  return {
    of,
    settle: async (id) => (await sql`UPDATE expenses SET state = 'settled' WHERE id = ${id}`).count > 0,
    close: () => sql.end(),
  };
}
