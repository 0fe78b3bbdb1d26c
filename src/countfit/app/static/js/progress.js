// The bar that shows during long work, with the time so far and a way to stop.

const QUIET_MS = 300;
const [bar, label, time, stop] = ["", "-label", "-time", "-stop"].map((end) =>
  document.getElementById(`progress${end}`),
);

export async function withProgress(text, work, onStop, secondsSoFar = 0) {
  const started = performance.now() - 1000 * secondsSoFar;
  const timer = setInterval(() => {
    bar.hidden = false;
    if (label.textContent !== text) label.textContent = text;
    time.textContent = `${Math.floor((performance.now() - started) / 1000)} s`;
    stop.onclick = onStop;
  }, QUIET_MS);
  try {
    return await work;
  } finally {
    clearInterval(timer);
    bar.hidden = true;
    label.textContent = "";
  }
}
