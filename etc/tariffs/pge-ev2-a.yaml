# Totals for bundled service, without the fixed daily charge. Customers of a community choice
# aggregator pay other prices for the same hours. The figures are those that tariffkit 0.11.1
# transcribed from each advice letter; they have not been compared with PG&E's own sheets.
title: PG&E EV2-A
timezone: America/Los_Angeles
currency: USD
seasons:
  summer:
    dates: Jun 1 - Sep 30
    periods: &hours
      part-peak: [15:00-16:00, 21:00-24:00]
      peak: 16:00-21:00
    otherwise: off-peak
  winter:
    dates: Oct 1 - May 31
    periods: *hours
    otherwise: off-peak
prices:  # USD per kWh
  - effective: 2025-01-01
    source: PG&E advice letter 7469-E
    summer: {off-peak: 0.30339, part-peak: 0.50541, peak: 0.61590}
    winter: {off-peak: 0.30339, part-peak: 0.47209, peak: 0.48879}
  - effective: 2025-03-01
    source: PG&E advice letter 7516-E
    summer: {off-peak: 0.31026, part-peak: 0.51228, peak: 0.62277}
    winter: {off-peak: 0.31027, part-peak: 0.47896, peak: 0.49566}
  - effective: 2025-09-01
    source: PG&E advice letter 7684-E
    summer: {off-peak: 0.30036, part-peak: 0.50237, peak: 0.61286}
    winter: {off-peak: 0.30036, part-peak: 0.46905, peak: 0.48575}
  - effective: 2026-01-01
    source: PG&E advice letter 7797-E
    summer: {off-peak: 0.28474, part-peak: 0.48675, peak: 0.59724}
    winter: {off-peak: 0.28474, part-peak: 0.45343, peak: 0.47013}
  - effective: 2026-03-01
    source: PG&E advice letter 7846-E
    summer: {off-peak: 0.22558, part-peak: 0.42760, peak: 0.53809}
    winter: {off-peak: 0.22558, part-peak: 0.39428, peak: 0.41099}
