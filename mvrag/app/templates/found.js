// Gradio gives each of these scripts its `element`, and `trigger` for the events that page.py listens to.
window.readFound = () => ({
  searched: element.querySelector("section").dataset.searched,
  found: Object.fromEntries([...element.querySelectorAll("input")].map((box) => [box.value, box.checked])),
});

// Gradio updates the page by its attributes, so these must follow the ticks.
element.addEventListener("change", ({ target }) => target.toggleAttribute("checked", target.checked));
element.addEventListener("click", ({ target }) => target.matches("[data-more]") && trigger("expand"));
