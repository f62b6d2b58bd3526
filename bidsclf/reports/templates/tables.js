// Sorting by a click on a column's name, and filtering of long tables.
(() => {
  const collator = new Intl.Collator("en", { numeric: true });

  function sortKey(cell) {
    const text = cell.textContent.trim();
    return { text, number: parseFloat(text), missing: text === "n/a" || text === "" };
  }

  function compare(a, b, direction) {
    if (a.missing || b.missing) return a.missing - b.missing;
    return direction * (a.number - b.number || collator.compare(a.text, b.text));
  }

  function sortBy(header) {
    const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const body = header.closest("table").tBodies[0];
    const rows = Array.from(body.rows, (row) => ({ row, key: sortKey(row.cells[header.cellIndex]) }));
    rows.sort((a, b) => compare(a.key, b.key, direction));
    body.replaceChildren();
    for (const { row } of rows) body.append(row);
  }

  for (const header of document.querySelectorAll("thead th")) {
    header.addEventListener("click", () => sortBy(header));
  }
  for (const input of document.querySelectorAll("figure > input[type=search]")) {
    input.addEventListener("input", () => {
      const wanted = input.value.toLowerCase();
      for (const row of input.parentNode.querySelector("tbody").rows) {
        row.hidden = !row.textContent.toLowerCase().includes(wanted);
      }
    });
  }
})();
