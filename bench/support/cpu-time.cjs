// Is loaded into each server, and answers any message from the benchmark with the CPU time used, in microseconds.
process.on("message", () => {
  const { user, system } = process.cpuUsage();
  process.send(user + system);
});
