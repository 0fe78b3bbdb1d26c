// The steps, and which of them is on the screen.

import { compareScreen } from "./compare.js";
import { acceptDrops, dataScreen } from "./data/screen.js";
import { counted, fill, h, problem, refill } from "./dom.js";
import { downloadScreen } from "./download.js";
import { modelScreen } from "./model/screen.js";
import { resultsScreen } from "./results/screen.js";
import { start, store } from "./store.js";
import { whatIfScreen } from "./whatif.js";

const hasModel = () => store.models.length > 0;
const STEPS = [
  { id: "data", title: "Data", draw: dataScreen, isReady: () => true },
  { id: "model", title: "Model", draw: modelScreen, isReady: () => store.data },
  { id: "results", title: "Results", draw: resultsScreen, isReady: hasModel },
  { id: "what-if", title: "What if", draw: whatIfScreen, isReady: hasModel },
  { id: "compare", title: "Compare", draw: compareScreen, isReady: hasModel },
  { id: "download", title: "Download", draw: downloadScreen, isReady: hasModel },
];
const screen = document.getElementById("screen");

function draw() {
  const current = STEPS.find((step) => `#${step.id}` === location.hash && step.isReady()) ?? STEPS[0];
  const link = (step) =>
    h(
      "a",
      step.isReady()
        ? { href: `#${step.id}`, "aria-current": step === current && "step" }
        : { role: "link", "aria-disabled": "true" },
      step.title,
    );
  fill(
    document.getElementById("steps"),
    STEPS.map((step) => h("li", link(step))),
  );
  fill(document.getElementById("opened"), store.data && `${store.data.name} · ${counted(store.data.rows, "row")}`);
  document.title = `${current.title} · countfit`;
  refill(screen, current.draw());
  screen.querySelector("[aria-invalid]")?.focus({ preventScroll: true });
  document.getElementById("fault")?.scrollIntoView({ block: "center" });
}

addEventListener("redraw", draw);
addEventListener("hashchange", () => {
  if (store.fault?.field !== "file" || location.hash !== "#data") store.fault = null;
  draw();
  scrollTo({ top: 0 });
  screen.querySelector("h1").focus({ preventScroll: true });
});
acceptDrops();
start().catch((error) => fill(screen, problem(error.message)));
