# Totals for bundled service, without the fixed daily charge. Customers of a community choice
# aggregator pay other prices for the same hours. The figures are those that tariffkit 0.11.1
# transcribed from each advice letter; they have not been compared with PG&E's own sheets.
# No baseline credit is taken off: a folding host alone uses up the baseline allowance.
title: PG&E E-TOU-C
timezone: America/Los_Angeles
currency: USD
seasons:
  summer:
    dates: Jun 1 - Sep 30
    periods: &hours
      peak: 16:00-21:00
    otherwise: off-peak
  winter:
    dates: Oct 1 - May 31
    periods: *hours
    otherwise: off-peak
prices:  # USD per kWh
  - effective: 2025-01-01
    source: PG&E advice letter 7469-E
    summer: {off-peak: 0.50429, peak: 0.60729}
    winter: {off-peak: 0.46312, peak: 0.49312}
  - effective: 2025-03-01
    source: PG&E advice letter 7516-E
    summer: {off-peak: 0.50269, peak: 0.62569}
    winter: {off-peak: 0.47086, peak: 0.50086}
  - effective: 2025-09-01
    source: PG&E advice letter 7684-E
    summer: {off-peak: 0.49157, peak: 0.61457}
    winter: {off-peak: 0.45974, peak: 0.48974}
  - effective: 2026-01-01
    source: PG&E advice letter 7797-E
    summer: {off-peak: 0.46643, peak: 0.58943}
    winter: {off-peak: 0.43460, peak: 0.46460}
  - effective: 2026-03-01
    source: PG&E advice letter 7846-E
    summer: {off-peak: 0.39940, peak: 0.52240}
    winter: {off-peak: 0.36757, peak: 0.39757}
