# Totals for bundled service, without the fixed daily charge. Customers of a community choice
# aggregator pay other prices for the same hours. The figures are those that tariffkit 0.11.1
# transcribed from each advice letter; they have not been compared with PG&E's own sheets.
title: PG&E E-TOU-D
timezone: America/Los_Angeles
currency: USD
seasons:
  summer:
    dates: Jun 1 - Sep 30
    periods: &hours
      peak: Mon-Fri 17:00-20:00
    otherwise: off-peak
  winter:
    dates: Oct 1 - May 31
    periods: *hours
    otherwise: off-peak
holidays:  # they have Sunday's hours
  - Jan 1
  - third Monday of February
  - last Monday of May
  - Jul 4
  - first Monday of September
  - Nov 11
  - fourth Thursday of November
  - Dec 25
observed: nearest-weekday
prices:  # USD per kWh
  - effective: 2026-03-01
    source: PG&E advice letter 7846-E
    summer: {off-peak: 0.34212, peak: 0.47708}
    winter: {off-peak: 0.34886, peak: 0.38747}
