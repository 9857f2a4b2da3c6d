// Light or dark: as the system has it, until the user chooses.

const system = matchMedia("(prefers-color-scheme: dark)");
const button = document.getElementById("theme");

function apply() {
  const theme = localStorage.getItem("locallogit theme") ?? (system.matches ? "dark" : "light");
  document.documentElement.dataset.theme = theme;
  button.ariaPressed = theme === "dark";
}

button.onclick = () => {
  localStorage.setItem("locallogit theme", button.ariaPressed === "true" ? "light" : "dark");
  apply();
};
system.onchange = apply;
apply();
