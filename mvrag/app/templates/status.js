element.addEventListener("click", ({ target }) => {
  if (target.dataset.cancel) fetch(`/api/jobs/${target.dataset.cancel}`, { method: "DELETE" });
});
