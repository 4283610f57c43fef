element.addEventListener("click", ({ target }) => {
  const id = target.closest("[data-open]")?.dataset.open;
  if (id) {
    trigger("select", { id });
    document.getElementById("stage").scrollIntoView({ behavior: "smooth", block: "nearest" });
  }
  if (target.matches("[data-older]")) trigger("expand", { shown: element.querySelectorAll("[data-open]").length });
});
