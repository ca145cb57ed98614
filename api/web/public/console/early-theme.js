// Not a module, so that it runs before the first paint and a dark page never flashes white.
document.documentElement.dataset.theme = localStorage.getItem("noroshi.theme") ?? "system";
