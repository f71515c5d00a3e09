// The main thread waits for its standard input, and a worker for ever.
"use strict";
const fs = require("fs");
const { Worker, isMainThread } = require("worker_threads");

function reads() {
    return [0].map((fd) => fs.readSync(fd, Buffer.alloc(1))); // LINE: reads
}

function sleeps() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); // LINE: sleeps
}

if (isMainThread) new Worker(__filename).on("online", reads);
else sleeps();
