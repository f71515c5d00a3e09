// Preloaded with --require, it prints the main thread's seconds at the end: elapsed but not queued, and on a CPU.
"use strict";
const fs = require("fs");

function seconds() {
    const [cpuNs, queuedNs] = fs.readFileSync("/proc/thread-self/schedstat", "latin1").split(" ").map(Number);
    return [performance.now() / 1e3 - queuedNs / 1e9, cpuNs / 1e9];
}

const began = seconds();
process.on("exit", () => fs.writeSync(1, `\n${seconds().map((now, i) => now - began[i]).join(" ")}\n`));
