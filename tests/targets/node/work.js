"use strict";
const fs = require("fs");

const cpuSeconds = () => parseInt(fs.readFileSync("/proc/thread-self/schedstat", "latin1")) / 1e9;

/** Calls `work` until this thread has used that much more CPU time. */
exports.repeat = function repeat(seconds, work) {
    for (const until = cpuSeconds() + seconds; cpuSeconds() < until; ) {
        for (const pause = Date.now() + 10; Date.now() < pause; ) work();
    }
};
