// With --allow-natives-syntax: a callee invalidates the optimised code that called it, and then runs on.
"use strict";
const { repeat } = require("./work.js");
const settings = { step: 1 };

function invalidates(seconds) {
    if (!seconds) return 1;
    settings.step = 2;
    repeat(seconds, Math.random);
    return 1;
}

function caller(seconds) {
    return invalidates(seconds) + settings.step; // LINE: calls invalidates
}

function bystander(x) {
    globalThis.kept = { x, list: [x] };
    return 1;
}

function outer(seconds, x) {
    const sum = caller(seconds); // LINE: calls caller
    return sum + bystander(x);
}

const intrinsic = (name) => new Function("f", `%${name}(f)`);
intrinsic("NeverOptimizeFunction")(invalidates);
[outer, caller, bystander].forEach(intrinsic("PrepareFunctionForOptimization"));
for (let i = 0; i < 50; i++) outer(0, i);
intrinsic(process.argv[2])(outer);
outer(0, 1);
outer(0.1, 2);
