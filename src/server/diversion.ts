let diversions = 0;
let undivert: () => void;

/** Sends what is printed during `work` to stderr. Unlike `reserveStdout`, it leaves the process as it found it. */
export async function withStdoutDiverted<Result>(work: () => Promise<Result>): Promise<Result> {
  const { stdout, stderr } = process;
  if (diversions++ === 0) {
    const write = stdout.write.bind(stdout);
    stdout.write = stderr.write.bind(stderr);
    undivert = () => void (stdout.write = write);
  }
  try {
    return await work();
  } finally {
    if (--diversions === 0) undivert();
  }
}
