// Draws the charts to suit the width, the colour scheme and paper.
{
  const stored = (id) => JSON.parse(document.getElementById(id).textContent);
  const FIGURES = stored("figures");
  const DARK_COLOURS = new Map(Object.entries(stored("dark-colours")));
  const NARROW = 520;
  // Fits between the margins of both A4 and Letter paper.
  const PAPER = { width: 660, height: 860 };
  const darkScheme = matchMedia("(prefers-color-scheme: dark)");
  const charts = () => document.querySelectorAll(".chart");
  // How each chart was last drawn.
  const drawn = new WeakMap();

  // Only the values of colour properties change: a label may look like a colour too.
  function darkened(part, isColour = false) {
    if (Array.isArray(part)) return part.map((item) => darkened(item, isColour));
    if (part === null || typeof part !== "object") return (isColour && DARK_COLOURS.get(part)) || part;
    return Object.fromEntries(Object.entries(part).map(([key, value]) => [key, darkened(value, key.includes("color"))]));
  }

  function fitPhone({ data, layout }) {
    layout.font.size = 11;
    if (layout.grid) {
      const rows = new Set(data.map((trace) => trace.xaxis)).size;
      layout.height = 210 * rows;
      Object.assign(layout.grid, { rows, columns: 1 });
    }
    // A name goes above its bar, where it has the whole width.
    if (data[0].type === "bar") {
      const place = { xref: "paper", x: 0, xanchor: "left", yanchor: "bottom", yshift: 6, showarrow: false };
      layout.annotations = layout.yaxis.ticktext.map((text, y) => ({ ...place, text, y, bgcolor: layout.plot_bgcolor }));
      layout.height += 14 * layout.annotations.length;
      Object.assign(layout.yaxis, { showticklabels: false, showline: false });
      layout.yaxis.range[1] += 0.3;
      data[0].width = 0.35;
    }
  }

  function draw(chart, width, dark, mostHeight = Infinity) {
    const look = `${width} ${dark}`;
    if (!chart.checkVisibility() || drawn.get(chart) === look) return;
    drawn.set(chart, look);
    const figure = (dark ? darkened : structuredClone)(FIGURES[chart.dataset.figure]);
    figure.layout.width = width;
    if (width < NARROW) fitPhone(figure);
    figure.layout.height = Math.min(figure.layout.height, mostHeight);
    Plotly.newPlot(chart, figure.data, figure.layout, { displayModeBar: false });
  }

  const drawOnScreen = (chart) => draw(chart, chart.clientWidth, darkScheme.matches);
  const isPrinting = () => matchMedia("print").matches;

  // There may be a thousand classes, so their charts wait until they come into view.
  const watcher = new IntersectionObserver(
    (entries) => entries.forEach((entry) => entry.isIntersecting && !isPrinting() && drawOnScreen(entry.target)),
    { rootMargin: "400px" },
  );

  function drawAll() {
    if (isPrinting()) return;
    watcher.disconnect();
    for (const chart of charts()) {
      if (chart.closest(".panel, details")) watcher.observe(chart);
      else drawOnScreen(chart);
    }
  }

  drawAll();
  addEventListener("resize", drawAll);
  addEventListener("detailstoggled", drawAll);
  addEventListener("afterprint", drawAll);
  darkScheme.addEventListener("change", drawAll);
  matchMedia("print").addEventListener("change", drawAll);
  addEventListener("beforeprint", () => {
    for (const chart of charts()) {
      const abreast = chart.closest(".columns")?.children.length;
      draw(chart, abreast ? (PAPER.width - 20) / abreast - 10 : PAPER.width, false, PAPER.height);
    }
  });
}
