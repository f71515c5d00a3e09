// Two workers, one after the other, whose scripts have the same number, name and length, but other lines.
"use strict";
const { Worker } = require("worker_threads");

const work = (name) =>
    `function ${name}() { require(${JSON.stringify(require.resolve("./work.js"))}).repeat(0.1, Math.random); }`;
const gap = "\n".repeat(20);
new Worker(`${work("upper")}${gap}upper()`, { eval: true }).on("exit", () => {
    new Worker(`${gap}${work("lower")}lower()`, { eval: true });
});
