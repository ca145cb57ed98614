import { segments } from "./segments.js";

/** `early-theme.js` applies the stored choice when a page loads. */
export function themeSwitch() {
  const { dataset } = document.documentElement;
  return segments("Theme", [["system", "System"], ["light", "Light"], ["dark", "Dark"]], dataset.theme ?? "system", (theme) => {
    dataset.theme = theme;
    localStorage.setItem("noroshi.theme", theme);
  });
}
