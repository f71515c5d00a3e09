// Numbers in words, digit for digit as `plateau top` writes them.

/** @import { Metric } from "./data.js" */

/** @typedef {[number, string][]} Units */

/** @type {Record<string, Units>} */
const UNITS = {
  nanoseconds: [
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "us"],
    [1, "ns"],
  ],
  bytes: [
    [2 ** 30, "GiB"],
    [2 ** 20, "MiB"],
    [2 ** 10, "KiB"],
    [1, "B"],
  ],
};

/**
 * Like printf, and unlike toFixed(), it rounds an exact half to even.
 * @param {number} value
 * @param {number} digits
 */
function fixed(value, digits) {
  const isHalf = Math.abs(value * 2 ** (digits + 1)) % 2 === 1;
  return (isHalf ? (2 * Math.round((value * 10 ** digits) / 2)) / 10 ** digits : value).toFixed(digits);
}

/**
 * @param {number} value
 * @param {Units} units
 */
function inUnits(value, units) {
  const unit = units.find(([size]) => Math.abs(value) / size >= 0.9995);
  if (!unit) return "0";
  const amount = value / unit[0];
  const digits = unit[0] === 1 || Math.abs(amount) >= 99.95 ? 0 : Math.abs(amount) >= 9.995 ? 1 : 2;
  return `${fixed(amount, digits)} ${unit[1]}`;
}

/** @param {number} ns */
export function durationText(ns) {
  return inUnits(ns, UNITS.nanoseconds);
}

/**
 * A moment, with as many digits as tell it from one that is `stepNs` away.
 * @param {number} ns
 * @param {number} stepNs
 */
export function momentText(ns, stepNs) {
  return `${(ns / 1e9).toFixed(Math.min(Math.max(Math.ceil(9 - Math.log10(stepNs) - 1e-9), 0), 9))} s`;
}

const GROUPED = new Intl.NumberFormat("en");

/** @param {number} count */
export function countText(count) {
  return GROUPED.format(count);
}

/**
 * @param {number} value
 * @param {Metric} metric
 */
export function amountText(value, { unit, decimals }) {
  if (decimals) return String(value / 10 ** decimals);
  return Object.hasOwn(UNITS, unit) ? inUnits(value, UNITS[unit]) : countText(value);
}

/** @param {number} share */
export function shareText(share) {
  return `${fixed(100 * share, 1)}%`;
}

/**
 * The farther end of the 95% Wilson interval.
 * @param {number} share
 * @param {number} draws
 */
export function marginText(share, draws) {
  const z = 1.959964;
  const seen = Math.min(Math.max(share, 0), 1);
  const pull = (z * z) / draws;
  const centre = (seen + pull / 2) / (1 + pull);
  const reach = (z * Math.sqrt((seen * (1 - seen)) / draws + pull / draws / 4)) / (1 + pull);
  const [low, high] = draws > 0 ? [centre - reach, centre + reach] : [0, 1];
  const percent = 100 * Math.max(high - share, share - low);
  return `±${fixed(Math.max(percent, 0.1), percent < 9.95 ? 1 : 0)}`;
}
