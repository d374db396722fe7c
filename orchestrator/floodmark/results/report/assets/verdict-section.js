// Whatever stops the runs often stops the writing of the page too, so an old page takes back its "All is well".

function doubtOldVerdicts() {
  for (const verdict of document.querySelectorAll(".well[data-stale-ms]")) {
    if (Date.now() < verdict.dataset.staleMs) continue;
    verdict.classList.replace("well", "attention");
    verdict.querySelector(".mark").textContent = "!";
    verdict.querySelector(".claim").textContent = "This page is out of date";
  }
}

doubtOldVerdicts();
setInterval(doubtOldVerdicts, 60000);
