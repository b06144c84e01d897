for (const control of document.querySelectorAll(".scripted")) control.hidden = false;

// In a notebook's frame a plain link would leave the report.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    const section = document.getElementById(link.getAttribute("href").slice(1));
    event.preventDefault();
    section.open = true;
    section.scrollIntoView();
  });
}

let unfoldedForPrinting = [];
addEventListener("beforeprint", () => {
  unfoldedForPrinting = [...document.querySelectorAll("details:not([open])")];
  for (const section of unfoldedForPrinting) section.open = true;
});
addEventListener("afterprint", () => {
  for (const section of unfoldedForPrinting) section.open = false;
});

for (const button of document.querySelectorAll(".copyable button")) {
  const caption = button.textContent;
  button.addEventListener("click", () => {
    // Unlike the clipboard API, this works in a sandboxed frame too.
    getSelection().selectAllChildren(button.previousElementSibling);
    if (document.execCommand("copy")) button.textContent = button.dataset.copied;
  });
  button.addEventListener("blur", () => (button.textContent = caption));
}
