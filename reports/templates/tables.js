const collator = new Intl.Collator("en", { numeric: true });

// The number in "-1,234.5%", "< 0.001" or "3 bp"; else the text, or null if there is nothing to sort by.
function sortKey(cell) {
  const text = cell.textContent.trim();
  const found = text.replaceAll(",", "").match(/^(< )?([-+]?[\d.]+(?:e[-+]?\d+)?)(?:%|x| bp| s)?$/);
  if (found) return found[1] ? found[2] * 0.999 : Number(found[2]);
  return text === "" || text === "n/a" ? null : text;
}

// Applies a table's chosen order and its search.
function arrange(figure) {
  const body = figure.querySelector("tbody");
  const heading = figure.querySelector("th[aria-sort]");
  if (heading) {
    const sign = heading.ariaSort === "ascending" ? 1 : -1;
    const keyed = [...body.rows].map((row) => [sortKey(row.cells[heading.cellIndex]), row]);
    keyed.sort(([a], [b]) => {
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
    });
    body.replaceChildren(...keyed.map(([, row]) => row));
  }
  const search = figure.querySelector(".search");
  if (!search) return;
  // Commas part the things that a row must all have, as they part a variant's settings.
  const wanted = search.firstChild.value.toLowerCase().split(", ").map((part) => part.trim());
  for (const row of body.rows) {
    const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
    row.hidden = !wanted.every((part) => text.includes(part));
  }
  const [shown, total] = [all("tr:not([hidden])", body).length, body.rows.length];
  search.lastChild.value = `${shown < total ? `${shown} of ` : ""}${total} row${total === 1 ? "" : "s"}`;
}

for (const button of all("th button")) {
  button.onclick = () => {
    const heading = button.parentElement;
    const ascending = heading.ariaSort ? heading.ariaSort === "descending" : heading.matches(".text");
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = ascending ? "ascending" : "descending";
    arrange(button.closest("figure"));
  };
}
for (const input of all(".search input")) (input.oninput = () => arrange(input.closest("figure")))();
