// Gradio gives each of these scripts its `element`, and `trigger` for the events that page.py listens to.
let added = {};
let problems = [];

window.readPicker = () => {
  const boxes = [...element.querySelectorAll("input[type=checkbox]")];
  const ticks = { ...Object.fromEntries(boxes.map((box) => [box.value, box.checked])), ...added };
  const state = { searched: element.querySelector(".picker").dataset.searched, ticks, problems };
  [added, problems] = [{}, []];
  return state;
};

async function send(file) {
  const limit = element.querySelector(".picker").dataset.megabytes;
  if (file.size > limit * 2 ** 20) throw Error(`${file.name} is over the limit of ${limit} MB. Scale it down.`);
  const response = await fetch(`/api/photos?name=${encodeURIComponent(file.name)}`, { method: "POST", body: file })
    .catch(() => { throw Error(`${file.name} could not be sent. Is it a file, and is the server running?`); });
  const answer = await response.json();
  if (!response.ok) throw Error(answer.detail);
  return answer.id;
}

async function add(files) {
  if (!files.length) return;
  element.querySelector(".drop").ariaBusy = "true";
  for (const outcome of await Promise.allSettled([...files].map(send))) {
    if (outcome.value) added[outcome.value] = true;
    else problems.push(outcome.reason.message);
  }
  element.querySelector(".drop").ariaBusy = null;
  element.querySelector("input[type=file]").value = "";
  trigger("upload");
}

element.addEventListener("change", ({ target }) => {
  if (target.type === "file") add(target.files);
  // Gradio updates the page by its attributes, so these must follow the ticks.
  else target.toggleAttribute("checked", target.checked);
});
element.addEventListener("click", ({ target }) => {
  if (target.matches("[data-more]")) trigger("expand");
  if (target.matches("[data-clear]")) {
    element.querySelector(".photos").replaceChildren();
    element.querySelector(".picker").dataset.searched = "";
    trigger("upload");
  }
});
// On the whole page, where a drop that misses would otherwise open the photo in its place.
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  if (event.dataTransfer.files.length) event.preventDefault();
  add(event.dataTransfer.files);
});
document.addEventListener("paste", (event) => add(event.clipboardData.files));
