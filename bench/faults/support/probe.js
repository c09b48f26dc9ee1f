// Preloaded into each server, to answer the benchmark's questions about the process.
import { GCProfiler, getHeapStatistics } from "node:v8";

let allocations;

const answers = {
  async memory() {
    // Buffers and handles are freed a turn after the collection that finds them.
    for (let round = 0; round < 2; round++) await new Promise((resolve) => setImmediate(resolve, globalThis.gc()));
    // Each turn may have served requests, whose garbage must not count. A collection ends the sweep of the one before.
    for (let round = 0; round < 2; round++) globalThis.gc();
    const { heapUsed, external, rss } = process.memoryUsage();
    const sockets = process.getActiveResourcesInfo().filter((kind) => kind === "TCPSocketWrap").length;
    return { heap: heapUsed + external, rss, sockets };
  },

  /** The CPU time so far in milliseconds, and the bytes put on the heap since this was last asked. */
  cost() {
    const { user, system } = process.cpuUsage();
    const used = getHeapStatistics().used_heap_size;
    let allocated = used - (allocations?.used ?? 0);
    for (const { beforeGC, afterGC } of allocations?.profiler.stop().statistics ?? []) {
      allocated += beforeGC.heapStatistics.usedHeapSize - afterGC.heapStatistics.usedHeapSize;
    }
    allocations = { profiler: new GCProfiler(), used: getHeapStatistics().used_heap_size };
    allocations.profiler.start();
    return { cpu: (user + system) / 1000, allocated };
  },
};

process.on("message", (question) => void Promise.resolve(answers[question]()).then((answer) => process.send(answer)));
process.on("disconnect", () => process.exit());
process.channel.unref();
