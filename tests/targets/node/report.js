// Builds a formatter for every row, where one would do.
"use strict";
const { repeat } = require("./work.js");

const rows = Array.from({ length: 100 }, (_, id) => ({ id, price: id * 1.37 }));

function render() {
    return rows.map((row) => {
        const money = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" }); // LINE: builds
        return `${row.id}: ${money.format(row.price)}`;
    });
}

repeat(Number(process.argv[2]), render);
