# Totals for bundled service, without the fixed daily charge. Customers of a community choice
# aggregator pay other prices for the same hours. The figures are those that tariffkit 0.11.1
# transcribed from each advice letter; they have not been compared with PG&E's own sheets.
title: PG&E E-ELEC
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
    summer: {off-peak: 0.38872, part-peak: 0.44540, peak: 0.60728}
    winter: {off-peak: 0.33982, part-peak: 0.35368, peak: 0.37577}
  - effective: 2025-03-01
    source: PG&E advice letter 7516-E
    summer: {off-peak: 0.39562, part-peak: 0.45230, peak: 0.61418}
    winter: {off-peak: 0.34671, part-peak: 0.36057, peak: 0.38266}
  - effective: 2025-09-01
    source: PG&E advice letter 7684-E
    summer: {off-peak: 0.38574, part-peak: 0.44242, peak: 0.60430}
    winter: {off-peak: 0.33684, part-peak: 0.35070, peak: 0.37279}
  - effective: 2026-01-01
    source: PG&E advice letter 7797-E
    summer: {off-peak: 0.36052, part-peak: 0.41720, peak: 0.57908}
    winter: {off-peak: 0.31161, part-peak: 0.32547, peak: 0.34756}
  - effective: 2026-03-01
    source: PG&E advice letter 7846-E
    summer: {off-peak: 0.33358, part-peak: 0.39026, peak: 0.55214}
    winter: {off-peak: 0.28468, part-peak: 0.29854, peak: 0.32063}
