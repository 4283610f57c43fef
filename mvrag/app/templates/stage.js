// A format is made when it is first asked for. A plain link would show neither the wait nor a failure.
async function download(link) {
  const problem = element.querySelector(".problem");
  const name = element.querySelector(".result").dataset.id + link.pathname.split("/model").at(-1);
  problem.hidden = true;
  link.ariaBusy = "true";
  try {
    const response = await fetch(link.href);
    if (!response.ok) throw Error((await response.json()).detail);
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    Object.assign(problem, { textContent: `${name}: ${error.message}`, hidden: false });
  }
  link.ariaBusy = null;
}

element.addEventListener("click", (event) => {
  const { target } = event;
  if (target.matches("[data-make-mesh]")) trigger("submit", { id: target.closest(".result").dataset.id });
  if (target.matches("[data-mesh]")) {
    event.preventDefault();
    download(target);
  }
});
// The viewer is also a page of its own, with a title and a download that this one already has.
element.addEventListener("load", ({ target }) => {
  for (const part of target.contentDocument?.querySelectorAll("header, footer span") ?? []) part.style.display = "none";
  target.contentDocument?.body.style.setProperty("font-size", "12px");
}, true);
