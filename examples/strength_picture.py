"""The strength that one mortar mix will reach, drawn to strength.png: the picture in the README."""

import pozzolan as pz

mix = {"w_c": pz.Normal(0.45, 0.02), "age": 28, "fly_ash": pz.Uniform(15, 25)}
figure = pz.propagate(pz.models.mortar_nlr, mix, below=30).plot()
figure.axes[0].set_title(
    "Mortar at 28 days, with w/c 0.45 ± 0.02 and 15 to 25 % fly ash", loc="left", size=10
)
figure.set_size_inches(6.4, 3.0)
figure.savefig("strength.png", dpi=110)
