// Heap mode's metrics, by the rules of src/analysis/heap.c.

/** @param {string} name */
export function heapMeasureOf(name) {
  return /^(alloc|inuse|peak|net)_(space|objects)$/.exec(name)?.[1];
}

/**
 * @param {number} interval
 * @param {Float64Array} objects
 * @param {Float64Array} space
 */
function grainOfObjects(interval, objects, space) {
  let [variance, weighted] = [0, 0];
  for (let i = 0; i < objects.length; i++) {
    const count = Math.abs(objects[i]);
    if (!count) continue;
    const grain = 1 / Math.expm1(Math.max(Math.abs(space[i]) / count, 1) / interval);
    variance += count * grain;
    weighted += count * grain * grain;
  }
  return variance ? Math.max(weighted / variance, 1) : 1;
}

/**
 * How many equal, independent samples would be as sure as these.
 * @param {number} interval
 * @param {Float64Array} values
 * @param {Float64Array | undefined} space If the values count objects, their bytes.
 */
export function heapDraws(interval, values, space) {
  const total = values.reduce((sum, value) => sum + value, 0);
  return Math.abs(total) / (space ? grainOfObjects(interval, values, space) : interval);
}
