const PIXELS_PER_POINT = 300 / 72;
const PNG_HEADER_BYTES = 33;
// The chunk of a PNG that says 300 dpi: its length, "pHYs", 11,811 pixels a metre twice, a checksum.
const AT_300_DPI = Uint8Array.of(
  0, 0, 0, 9, 112, 72, 89, 115, 0, 0, 46, 35, 0, 0, 46, 35, 1, 120, 165, 63, 118,
);

async function asPng(svg, markup) {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(markup)}`;
  await image.decode();
  const canvas = document.createElement("canvas");
  canvas.width = Math.round(svg.viewBox.baseVal.width * PIXELS_PER_POINT);
  canvas.height = Math.round(svg.viewBox.baseVal.height * PIXELS_PER_POINT);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  const png = await new Promise((resolve) => canvas.toBlob(resolve));
  return [png.slice(0, PNG_HEADER_BYTES), AT_300_DPI, png.slice(PNG_HEADER_BYTES)];
}

for (const button of document.querySelectorAll("[data-save]")) {
  button.addEventListener("click", async () => {
    const figure = button.closest("figure");
    const svg = figure.querySelector("svg");
    const markup = new XMLSerializer().serializeToString(svg);
    const parts = button.dataset.save === "png" ? await asPng(svg, markup) : [markup];
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob(parts));
    link.download = `${figure.dataset.title}.${button.dataset.save}`;
    link.click();
  });
}
