// shares.js SECONDS: three functions do the same work, as 5 : 3 : 2. They are small enough to be inlined.
"use strict";
const { repeat } = require("./work.js");

function half(x, n) {
    for (let i = 0; i < n; i++) x = Math.imul(Math.imul(x, x) ^ i, 40503) >> 3; // LINE: half
    return x;
}

function third(x, n) {
    for (let i = 0; i < n; i++) x = Math.imul(Math.imul(x, x) ^ i, 40503) >> 3; // LINE: third
    return x;
}

function fifth(x, n) {
    for (let i = 0; i < n; i++) x = Math.imul(Math.imul(x, x) ^ i, 40503) >> 3; // LINE: fifth
    return x;
}

function mix(x, n) {
    x = half(x, 5 * n); // LINE: calls half
    x = third(x, 3 * n);
    return fifth(x, 2 * n);
}

let state = 1;
function round() {
    for (let i = 0; i < 20; i++) state = mix(state, 300);
}

for (let i = 0; i < 20000; i++) state = mix(state, 1);
console.log("ready");
repeat(Number(process.argv[2]), round);
