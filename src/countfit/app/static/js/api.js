// Requests to the server. Paths are relative, since the token is the first part of the page's own.

export class Refusal extends Error {
  constructor(message, field = null) {
    super(message);
    this.field = field;
  }
}

const GONE = "countfit is no longer running at this address. Start it again, and open the address that it prints.";

async function send(method, path, body, options) {
  const content = body instanceof Blob ? body : JSON.stringify(body);
  // By way of the cache, a request to stop would wait behind the one that waits for the fit.
  const response = await fetch(`api/${path}`, { method, body: content, cache: "no-store", ...options }).catch(
    (error) => {
      throw new Refusal(error.name === "AbortError" ? "Stopped. Nothing has changed." : GONE);
    },
  );
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({ error: GONE }));
  throw new Refusal(refusal.error, refusal.field);
}

export async function ask(method, path, body, options) {
  return (await send(method, path, body, options)).json();
}

const answers = new Map();

/** An answer that never changes. Once it has come it is the promise's `value`, so a redraw does not flicker. */
export function remembered(key, request = () => ask("GET", key)) {
  if (!answers.has(key)) {
    const answer = request();
    answer.then(
      (value) => (answer.value = value),
      () => answers.delete(key),
    );
    answers.set(key, answer);
  }
  return answers.get(key);
}

export function forgetAnswers() {
  answers.clear();
}

let queue = Promise.resolve();

/** Costly extras go one at a time, and only while `element` is on the page, so they never crowd out a new fit. */
export function inTurn(path, element) {
  if (answers.get(path)?.value) return answers.get(path);
  const answer = queue
    .then(() => new Promise((resume) => setTimeout(resume)))
    .then(() => (element.isConnected ? remembered(path) : Promise.reject(new Refusal("No longer wanted."))));
  queue = answer.catch(() => {});
  return answer;
}

export async function download(method, path, body, options) {
  const response = await send(method, path, body, options);
  const link = document.createElement("a");
  link.download = response.headers.get("Content-Disposition").match(/"(.*)"/)[1];
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10_000);
}
