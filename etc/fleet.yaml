# The inventory of `fah fleet` and the dashboard. Put it beside the config. A plain list of names will do too.
hosts:
  origami: {group: servers}  # ssh origami, and http://origami:9739/status.json
  smallpieces: {group: servers}
  scraps: {group: servers, ssh: "fold@scraps.lan:2222", command: sudo -n fah}
  itztli: {group: desktops, url: "https://fold.example.org/itztli"}
  foldimate: {group: desktops, url: none}
