// kinds.mjs SECONDS: spends that long on each of several kinds of work. ☃ makes this source two bytes a character.
import { Worker, isMainThread } from "node:worker_threads";
import { repeat } from "./work.js";

const seconds = Number(process.argv[2]);
const numbers = Array.from({ length: 5000 }, (_, i) => (i * 7919) % 5003);
const text = "a few words, and then 12345 ".repeat(5000);
const kept = [];

function sorts() {
    return numbers.slice().sort((a, b) => Math.sin(a) - Math.sin(b)); // LINE: compares
}

function matches() {
    return /(\w+) \d+x/.test(text);
}

function litters() {
    for (let i = 0; i < 20000; i++) kept[(i * 31) % 50021] = { i, pair: [i, i + 1] };
}

class Größe {
    parses𝒳() {
        return JSON.parse(JSON.stringify(numbers));
    }
}

const evaluates = (0, eval)(`(function evaluated() {
    let x = 0; for (let i = 0; i < 1e5; i++) x += Math.sin(i); return x;
})
//# sourceURL=made-up.js`);

function worksApart() {
    return numbers.reduce((sum, n) => sum + Math.cos(n));
}

async function resumes() {
    await new Promise((resolve) => setTimeout(resolve, 1));
    repeat(seconds, () => new Größe().parses𝒳());
}

if (isMainThread) {
    for (const work of [sorts, matches, litters, evaluates]) repeat(seconds, work);
    await resumes();
    new Worker(new URL(import.meta.url), { argv: [seconds] });
} else {
    repeat(seconds, worksApart);
}
