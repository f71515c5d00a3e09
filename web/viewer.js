// The page as a whole: it shows whatever the state says, and every action is a change of state.

import { Controls } from "./controls.js";
import { byId } from "./dom.js";
import { showFindings } from "./findings.js";
import { GraphPane } from "./graph_pane.js";
import { ProfilePanes } from "./profile_panes.js";
import { ProfileSubject } from "./profile_subject.js";
import { Search } from "./search.js";
import { Navigation, pathText } from "./state.js";
import { widestBox } from "./subject.js";
import { Table } from "./table.js";
import { PREFERS_DARK, Theme } from "./theme.js";
import { hideTooltip } from "./tooltip.js";

/** @import { Subject } from "./subject.js" */

/** Where style.css puts the findings above the view, and no longer beside it. */
const NARROW = matchMedia("(max-width: 860px)");

export class Viewer {
  navigation = new Navigation(() => this.show());

  /** @param {Subject} subject */
  constructor(subject) {
    this.subject = subject;
    this.theme = new Theme(subject.data);
    this.search = new Search(subject.calls, "");
    /** @type {Controls} */
    this.controls = new Controls(this);
    /** @type {GraphPane} */
    this.flame = new GraphPane(this, "zoom", byId("graph"), byId("crumbs"));
    /** @type {Table} */
    this.table = new Table(this, byId("table"));
    /** @type {ProfilePanes | undefined} */
    this.panes = subject instanceof ProfileSubject ? new ProfilePanes(this, subject) : undefined;
    document.body.dataset.subject = this.panes ? "profile" : "comparison";
    const findings = subject.findings(this.navigation);
    if (findings) showFindings(byId("findings"), findings);
    for (const query of [PREFERS_DARK, NARROW]) query.addEventListener("change", () => this.show());
  }

  get state() {
    return this.navigation.state;
  }

  get view() {
    return this.subject.views.includes(this.state.view) ? this.state.view : "graph";
  }

  /**
   * 0 unless it is the number of a function.
   * @param {string} text
   */
  funcOf(text) {
    return this.subject.calls.functions[Number(text)] ? Number(text) : 0;
  }

  get selected() {
    return this.funcOf(this.state.func);
  }

  /** The one that keys act on, if the view has a graph. */
  get activePane() {
    if (this.view === "graph" || this.view === "timeline") return this.flame;
    if (this.view !== "sandwich") return undefined;
    return document.activeElement === this.panes?.callers.graph.sheet ? this.panes.callers : this.panes?.callees;
  }

  get showsFindings() {
    return this.state.findings ? this.state.findings === "shown" : !NARROW.matches || this.view === "graph";
  }

  get #isEmpty() {
    const { size } = this.subject.weigh(this.state);
    if (this.view !== "sandwich") return !size[0];
    const of = this.panes?.of;
    return !this.subject.calls.func.some((func, step) => func === of && size[step]);
  }

  show() {
    const { state, view, subject } = this;
    if (document.body.dataset.view !== view) hideTooltip();
    document.body.dataset.view = view;
    byId("findings").hidden = !this.showsFindings;
    byId("empty").hidden = !this.#isEmpty;
    this.theme.apply(state.theme);
    if (this.search.query !== state.search) this.search = new Search(subject.calls, state.search);
    this.controls.show();
    this.panes?.show();
    if (view === "table") this.table.show();
    if (view === "graph" || view === "timeline") {
      this.flame.show(state.inverted && this.panes ? "callers" : "callees", 0, state.shape === "flame");
    }
  }

  /**
   * @param {string} field
   * @param {string} value
   */
  choose(field, value) {
    if (field === "inverted") {
      if (this.panes && value !== this.state.inverted) this.navigation.go({ inverted: value, zoom: "" });
    } else if (field === "view" && this.selected && (value === "sandwich" || value === "source")) {
      this.open(this.selected, value);
    } else if (field !== "view" || this.subject.views.includes(value)) {
      this.navigation.go({ [field]: value });
    }
  }

  /**
   * Goes to a view of one function.
   * @param {number} func
   * @param {string} view
   */
  open(func, view = this.panes ? "sandwich" : "graph") {
    if (!func || !this.subject.views.includes(view)) return;
    const name = String(func);
    if (view === "graph") {
      const zoom = pathText(widestBox(this.subject.calls, this.subject.weigh(this.state), func).path);
      this.navigation.go({ view, func: name, zoom, inverted: "" });
    } else {
      this.navigation.go({
        view,
        func: name,
        of: name,
        ...(name === this.state.of ? {} : { callers: "", callees: "" }),
      });
    }
  }

  toggleTheme() {
    this.navigation.amend({ theme: this.theme.isDark ? "light" : "dark" });
  }

  toggleFindings() {
    this.navigation.amend({ findings: this.showsFindings ? "hidden" : "shown" });
  }
}
