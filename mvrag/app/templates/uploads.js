const part = (selector) => element.querySelector(selector);
let sending = Promise.resolve();

// Waits, so that Generate never starts without a photo that is still on its way.
window.readUploads = () => sending.then(() => [...element.querySelectorAll(":checked")].map((box) => box.value));

async function send(file) {
  const limit = part("section").dataset.megabytes;
  if (file.size > limit * 2 ** 20) throw Error(`${file.name} is over the limit of ${limit} MB. Scale it down.`);
  const response = await fetch(`/api/photos?name=${encodeURIComponent(file.name)}`, { method: "POST", body: file })
    .catch(() => { throw Error(`${file.name} could not be sent. Is it a file, and is the server running?`); });
  const answer = await response.json();
  if (!response.ok) throw Error(answer.detail);
  return answer;
}

function show({ id, caption, preview }) {
  part(`input[value="${id}"]`)?.closest("figure").remove();
  const card = part("template").content.cloneNode(true);
  Object.assign(card.querySelector("input"), { value: id, ariaLabel: `Use ${caption}` });
  Object.assign(card.querySelector(".caption"), { textContent: caption, title: caption });
  card.querySelector("img").src = preview;
  part(".photos").append(card);
}

function tell(problems) {
  Object.assign(part(".problem"), { textContent: problems.join("\n"), hidden: !problems.length });
}

function add([...files]) {
  if (!files.length) return;
  sending = sending.then(async () => {
    const problems = [];
    part(".drop").ariaBusy = "true";
    for (const file of files) await send(file).then(show, (error) => problems.push(error.message));
    part(".drop").ariaBusy = null;
    tell(problems);
  });
}

element.addEventListener("change", ({ target }) => {
  if (target.type !== "file") return;
  add(target.files);
  target.value = "";
});
element.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-clear]")) return;
  part(".photos").replaceChildren();
  tell([]);
});
// On the whole page, where a drop that misses would otherwise open the photo in its place.
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  if (event.dataTransfer.files.length) event.preventDefault();
  add(event.dataTransfer.files);
});
// A spreadsheet's cell is copied as both text and a picture.
document.addEventListener("paste", ({ clipboardData }) => clipboardData.getData("text") || add(clipboardData.files));
