// Lists what a reader would find wrong with the page in each frame.
function faults(frame) {
  const page = frame.contentDocument, found = [];
  if (page.documentElement.scrollWidth > frame.clientWidth) found.push("the page scrolls sideways");
  for (const svg of page.querySelectorAll("svg")) {
    const outer = svg.getBoundingClientRect(), title = svg.previousElementSibling.textContent;
    const texts = [...svg.querySelectorAll("text")].filter(text => text.textContent.trim());
    if (!svg.querySelector("[clip-path]")) found.push(`${title}: empty`);
    for (const [i, text] of texts.entries()) {
      const box = text.getBoundingClientRect(), matrix = text.getScreenCTM();
      const say = fault => found.push(`${title}: "${text.textContent}" ${fault}`);
      const overhang = Math.max(
        outer.left - box.left, box.right - outer.right, outer.top - box.top, box.bottom - outer.bottom);
      if (overhang > 1.5) say("is clipped");
      const size = parseFloat(getComputedStyle(text).fontSize) * Math.hypot(matrix.a, matrix.b);
      if (size < 10.5) say("is too small");
      const slanted = Math.abs(matrix.a * matrix.b) > 0.01;
      for (const other of slanted ? [] : texts.slice(0, i)) {
        const near = other.getBoundingClientRect();
        const wide = Math.min(box.right, near.right) - Math.max(box.left, near.left);
        const high = Math.min(box.bottom, near.bottom) - Math.max(box.top, near.top);
        if (wide > 1 && high > 3) say(`overlaps "${other.textContent}"`);
      }
    }
  }
  return {figures: page.querySelectorAll("svg").length, faults: found};
}
onload = () => {
  document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(faults));
};
