import { Comparison } from "./comparison.js";
import { ComparisonSubject } from "./comparison_subject.js";
import { loadPage } from "./data.js";
import { byId } from "./dom.js";
import { bindKeys } from "./keys.js";
import { Profile } from "./profile.js";
import { ProfileSubject } from "./profile_subject.js";
import { Viewer } from "./viewer.js";

/** @import { ProfileData } from "./data.js" */

async function start() {
  const { data, columns } = await loadPage();
  const viewer = new Viewer(
    data.comparison
      ? new ComparisonSubject(new Comparison(data, columns))
      : new ProfileSubject(new Profile(/** @type {ProfileData} */ (data), columns)),
  );
  bindKeys(viewer);
  byId("loading").hidden = true;
  viewer.show();
  performance.mark("drawn");
  // The first tooltip or zoom needs each function's totals, so work them out while the reader looks.
  requestAnimationFrame(() => setTimeout(() => viewer.subject.summary(viewer.state, 0), 20));
}

start().catch((error) => {
  byId("loading").hidden = false;
  byId("loading").textContent = `This page is damaged, or needs a browser from 2023 or later. (${error})`;
  throw error;
});
