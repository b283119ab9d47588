# A desktop: fold only at night, and only while the tariff is at its cheapest.
# After an edit, `fah check` shows what it means and `sudo fah install` updates the timers.
tariff: pge-ev2-a

schedule:
  windows: ["00:00-06:15"]
