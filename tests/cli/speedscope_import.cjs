// speedscope_import.cjs BUNDLE FILE: prints each function's self and total cost, as speedscope's importer finds them.
//
// The package ships only the bundled app. Its importer is loaded lazily, so the bundle is run as far as that.
const fs = require("node:fs");
const vm = require("node:vm");

const [bundle, file] = process.argv.slice(2);
const source = fs.readFileSync(bundle, "utf8");
const exported = source.match(/\((\w+),\{importFromFileSystemDirectoryEntry:/)[1];
const loading = source.match(new RegExp(`var \\w+=(Promise\\.resolve\\(\\)\\.then\\(\\(\\)=>\\(\\w+\\(\\),${exported}\\)\\));`));

// What comes before it looks at the page, and needs nothing from there.
const anything = new Proxy(function () {}, {
  get: (_, key) => (key === Symbol.toPrimitive ? () => "" : key === "then" ? undefined : anything),
  apply: () => anything,
  construct: () => anything,
});
const page = ["window", "document", "navigator", "self", "console"].map((name) => [name, anything]);
const globals = { ...Object.fromEntries(page), TextDecoder, TextEncoder, setTimeout };

async function main() {
  const importer = await vm.runInNewContext(`${source.slice(0, loading.index)};return ${loading[1]}})()`, globals);
  const group = await importer.importProfileGroupFromText(file, fs.readFileSync(file, "utf8"));
  const costs = {};
  for (const profile of group.profiles) {
    profile.forEachFrame((frame) => {
      const [self, total] = costs[frame.name] ?? [0, 0];
      costs[frame.name] = [self + frame.getSelfWeight(), total + frame.getTotalWeight()];
    });
  }
  const total = group.profiles.reduce((sum, profile) => sum + profile.getTotalNonIdleWeight(), 0);
  console.log(JSON.stringify({ total, costs, units: group.profiles.map((profile) => profile.getWeightUnit()) }));
}

main();
