// Draws the figures that the server has laid out, in the colours of the style sheet.

const OPTIONS = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["toImage", "resetScale2d"]],
  doubleClick: "reset",
};
const dark = matchMedia("(prefers-color-scheme: dark)");
const fingers = matchMedia("(pointer: coarse)");
let loading;

export function plotly() {
  return (loading ??= new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement("script"), { src: "/static/plotly.min.js", onload, onerror }));
  }));
}

export async function draw(plot) {
  const wanted = dark.matches + plot.dataset.figure;
  if (plot.drawn === wanted) return;
  await plotly();
  const style = getComputedStyle(plot);
  const themed = (key, value) => (key.endsWith("color") && style.getPropertyValue(value)) || value;
  const { data, layout } = JSON.parse(plot.dataset.figure, themed);
  if (fingers.matches) layout.dragmode = false; // or a finger on a figure could not scroll the page
  await Plotly.react(plot, data, layout, { ...OPTIONS, displayModeBar: !fingers.matches && "hover" });
  if (!plot.drawn) plot.on("plotly_click", ({ points: [point] }) => point.customdata && openTrial(point.customdata));
  plot.drawn = wanted;
}

export function discard(plot) {
  if (plot.drawn) Plotly.purge(plot);
}

function openTrial(number) {
  if (!fingers.matches) location.assign(`${document.querySelector(".tabs a").pathname}/trials/${number}`);
}

dark.addEventListener("change", () => document.querySelectorAll(".plot").forEach(draw));
