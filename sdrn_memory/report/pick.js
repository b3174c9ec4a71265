// A click picks a category in every figure; a second click, or one elsewhere, lets it go.
let picked;
document.addEventListener("click", (event) => {
  if (event.target.closest(".switch")) return;
  const id = event.target.closest("[data-id]")?.dataset.id;
  picked = id === picked ? undefined : id;
  document.body.classList.toggle("picking", picked !== undefined);
  for (const mark of document.querySelectorAll("[data-id]")) {
    mark.classList.toggle("picked", mark.dataset.id === picked);
  }
});
