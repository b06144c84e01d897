for (const block of document.querySelectorAll(".class-curves")) {
  const curves = JSON.parse(block.querySelector("script").textContent);
  const picker = block.querySelector("select");
  const show = () => {
    const chosen = curves[picker.selectedIndex - 1];
    block.classList.toggle("picked", Boolean(chosen));
    for (const line of block.querySelectorAll("polyline")) {
      line.setAttribute("points", chosen ? chosen[line.dataset.area] : "");
    }
  };
  picker.addEventListener("change", show);
  addEventListener("pageshow", show);
}
