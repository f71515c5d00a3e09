// Preloaded with --require, it prints the main thread's seconds at the end, less those spent queued for a CPU.
"use strict";
const fs = require("fs");

function seconds() {
    const queuedNs = Number(fs.readFileSync("/proc/thread-self/schedstat", "latin1").split(" ")[1]);
    return performance.now() / 1e3 - queuedNs / 1e9;
}

const began = seconds();
process.on("exit", () => fs.writeSync(1, `\n${seconds() - began}\n`));
