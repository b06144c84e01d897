const models = JSON.parse(document.getElementById("explorer-data").textContent);
const explorer = document.getElementById("explorer");
const slider = explorer.querySelector("input");
const picker = explorer.querySelector("select");

function show() {
  const model = models[picker.selectedIndex];
  const row = slider.valueAsNumber;
  for (const label of explorer.querySelectorAll("[data-label]")) {
    label.textContent = model.labels[label.dataset.label];
  }
  for (const cell of explorer.querySelectorAll("[data-field]")) {
    cell.textContent = model.text[cell.dataset.field][row];
  }
  for (const marker of explorer.querySelectorAll(".marker")) {
    marker.style.left = `${100 * model.place[marker.dataset.x][row]}%`;
    marker.style.bottom = `${100 * model.place[marker.dataset.y][row]}%`;
  }
  document.getElementById("command")?.toggleAttribute("hidden", model.thresholds[row] === null);
  slider.setAttribute("aria-valuetext", model.text.threshold[row]);
  slider.dataset.threshold = model.thresholds[row];
}

function reset() {
  const model = models[picker.selectedIndex];
  slider.max = model.thresholds.length - 1;
  slider.value = model.start;
  show();
}

slider.addEventListener("input", show);
picker.addEventListener("change", reset);
explorer.querySelector(".controls button").addEventListener("click", reset);
// After Back, a browser may restore the controls without an event.
addEventListener("pageshow", reset);
reset();
