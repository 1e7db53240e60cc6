const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function bytes(base64) {
  const letters = atob(base64);
  return new Uint8Array(letters.length).map((_, at) => letters.charCodeAt(at));
}

// Undoes script_json in payload.py.
function unpacked(value) {
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map(unpacked);
  if ("calendar" in value) return calendars[value.calendar];
  if ("f4" in value) return new Float32Array(bytes(value.f4).buffer);
  if ("f8" in value) return new Float64Array(bytes(value.f8).buffer);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, unpacked(item)]));
}
const { figures, holdings } = unpacked(packed);

// Milliseconds, whatever the reader's time zone. Plotly writes a space before the time.
const moment = (date) => Date.parse(date.length > 10 ? `${date.replace(" ", "T").replace(/T\d\d$/, "$&:00")}Z` : date);

addEventListener("beforeprint", () => all("details:not([open])").forEach((fold) => (fold.open = fold.printed = true)));
addEventListener("afterprint", () => all("details").forEach((fold) => fold.printed && (fold.open = fold.printed = false)));
