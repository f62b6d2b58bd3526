"""Okabe and Ito's palette, which readers with any common colour blindness can tell apart."""

BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
INK, GREY = "#1c2733", "#7a8591"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY)
POSITIVE_COLOUR, NEGATIVE_COLOUR = VERMILION, BLUE
