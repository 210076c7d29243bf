// The report's charts, each as wide as its place on the screen or on paper.

const hasTouch = matchMedia("(any-pointer: coarse)").matches;
const plots = [...document.querySelectorAll(".plot")];

function fit(plot) {
  if (plot.clientWidth && plot.clientWidth !== plot.layout.width) Plotly.relayout(plot, { width: plot.clientWidth });
}

const resizing = new ResizeObserver((entries) => entries.forEach(({ target }) => fit(target)));

for (const plot of plots) {
  const { data, layout } = JSON.parse(plot.dataset.chart);
  const isMap = Boolean(plot.closest("#map"));
  // The buttons are named one by one, so that none can upload the chart.
  const modeBarButtons = [isMap ? ["zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"] : ["toImage"]];
  // A chart that can be dragged takes a finger's swipe away from the page.
  const dragmode = isMap && !hasTouch && "zoom";
  const settings = { displaylogo: false, modeBarButtons, showAxisDragHandles: false };
  Plotly.newPlot(plot, data, { ...layout, dragmode, width: plot.clientWidth }, settings);
  resizing.observe(plot);
}

// No script runs once a browser has laid out its pages, so the charts take the paper's width just before.
for (const [event, isPaper] of [["beforeprint", true], ["afterprint", false]]) {
  addEventListener(event, () => {
    document.body.classList.toggle("paper", isPaper);
    plots.forEach(fit);
  });
}
