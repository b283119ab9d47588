# A dedicated server: fold through the tariff's cheapest period.
# After an edit, `fah check` shows what it means and `sudo fah install` updates the timers.
tariff: pge-ev2-a
