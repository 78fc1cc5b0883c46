// Draws the figures of plots.py in the page's colours, and again when the theme changes.
const ctxpager = (() => {
  const SERIES = 6;
  const drawn = new Map();

  function colour(name) {
    const variable = name.replace(/\d+$/, (index) => index % SERIES);
    return getComputedStyle(document.documentElement).getPropertyValue(`--${variable}`).trim();
  }

  function paint(trace) {
    const color = colour(trace.meta);
    return { ...trace, marker: { ...trace.marker, color }, line: { color, width: 1.5 }, fillcolor: `${color}26` };
  }

  function draw(element, figure) {
    drawn.set(element, figure);
    const axis = { gridcolor: colour("rule"), zerolinecolor: colour("rule"), automargin: true };
    const theme = {
      font: { color: colour("ink"), family: getComputedStyle(element).fontFamily },
      paper_bgcolor: colour("paper"),
      plot_bgcolor: colour("paper"),
      hoverlabel: { bgcolor: colour("paper"), font: { color: colour("ink") } },
      legend: { orientation: "h", traceorder: "normal", x: 0, y: 1.02, yanchor: "bottom" },
      margin: { t: 30, r: 10, b: 40, l: 50 },
      xaxis: axis,
      yaxis: axis,
    };
    const { data, layout } = structuredClone(figure);
    const config = { responsive: true, displayModeBar: false, doubleClick: "autosize" };
    return Plotly.react(element, data.map(paint), { ...layout, template: { layout: theme } }, config);
  }

  function erase(element) {
    drawn.delete(element);
    Plotly.purge(element);
  }

  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    drawn.forEach((figure, element) => draw(element, figure));
  });

  // A click on a heading's button sorts by that column: by `data-value` where cells have one, and else by their text.
  function sortable(table) {
    const headings = [...table.tHead.rows[0].cells];
    headings.forEach((heading, column) => {
      heading.querySelector("button").addEventListener("click", () => {
        const sign = heading.ariaSort === "ascending" ? -1 : 1;
        headings.forEach((other) => other.removeAttribute("aria-sort"));
        heading.ariaSort = sign > 0 ? "ascending" : "descending";
        const compare = (a, b) =>
          "value" in a.dataset ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent);
        const body = table.tBodies[0];
        [...body.rows].sort((a, b) => sign * compare(a.cells[column], b.cells[column])).forEach((row) => body.append(row));
      });
    });
  }

  return { draw, erase, sortable };
})();
