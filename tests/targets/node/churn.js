// churn.js SECONDS: makes functions that look alike, and drops them. callerN only ever calls calleeN, and each call is
// through a young closure. Run with --expose-gc, so that their addresses are soon used again.
"use strict";
const { repeat } = require("./work.js");

let made = 0;
repeat(Number(process.argv[2]), () => {
    const n = made++;
    const make = new Function(`
        const callee = () => function callee${n}(count) {
            let list;
            for (let i = 0; i < count; i++) list = [i, { i }];
            return list;
        };
        return () => function caller${n}(count) { return callee()(count).length; };`)();
    for (let i = 0; i < 20 << n % 6; i++) make()(500);
    if (n % 2) gc();
});
