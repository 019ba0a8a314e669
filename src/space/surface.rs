//! The two curved surfaces: the celestial sphere and the WGS84 ellipsoid.

use std::fmt::Debug;

use geo::{Distance, Geodesic, InterpolatePoint};

use super::{Angle, Length, Shape, ShapeError, Space, Vector};

/// The celestial sphere: right ascension and declination in degrees, great-circle distances.
///
/// ```
/// use conjunct::Sky;
///
/// let apart = Sky.point(359.9999, 0.0)?.distance(&Sky.point(0.0001, 0.0)?);
/// assert!((apart.arcsec - 0.72).abs() < 1e-6);
/// # Ok::<(), conjunct::ShapeError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sky;

/// The WGS84 ellipsoid: longitude and latitude in degrees, geodesic distances that are good to
/// one part in a million between points.
///
/// ```
/// use conjunct::Earth;
///
/// let apart = Earth.point(179.9999, 0.0)?.distance(&Earth.point(-179.9999, 0.0)?);
/// assert!((apart.metres - 22.264).abs() < 1e-3);
/// # Ok::<(), conjunct::ShapeError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Earth;

impl Space for Sky {
    type Distance = Angle;
}

impl Space for Earth {
    type Distance = Length;
}

impl Sky {
    /// A point. Right ascension wraps.
    ///
    /// # Errors
    /// If a coordinate is not finite, or the declination is beyond ±90°.
    pub fn point(self, ra: f64, dec: f64) -> Result<Shape<Self>, ShapeError> {
        self.rect(ra, dec, ra, dec)
    }

    /// A box between two hour circles and two parallels; `ramin > ramax` crosses 0°.
    ///
    /// # Errors
    /// As for [`point`](Self::point), and if `decmin > decmax`.
    pub fn rect(
        self,
        ramin: f64,
        decmin: f64,
        ramax: f64,
        decmax: f64,
    ) -> Result<Shape<Self>, ShapeError> {
        Shape::from_corners([ramin, decmin, 0.0], [ramax, decmax, 0.0])
    }
}

impl Earth {
    /// A point. Longitude wraps.
    ///
    /// # Errors
    /// If a coordinate is not finite, or the latitude is beyond ±90°.
    pub fn point(self, lon: f64, lat: f64) -> Result<Shape<Self>, ShapeError> {
        self.rect(lon, lat, lon, lat)
    }

    /// A box between two meridians and two parallels; `west > east` crosses the antimeridian.
    ///
    /// # Errors
    /// As for [`point`](Self::point), and if `south > north`.
    pub fn rect(
        self,
        west: f64,
        south: f64,
        east: f64,
        north: f64,
    ) -> Result<Shape<Self>, ShapeError> {
        Shape::from_corners([west, south, 0.0], [east, north, 0.0])
    }
}

/// A point of a surface, in degrees and in the embedding.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub lon: f64,
    pub lat: f64,
    pub position: [f64; 3],
}

/// What differs between the sphere and the ellipsoid.
pub trait Surface: Copy + Debug + Default + PartialEq + Send + Sync + 'static {
    /// The least longitude.
    const SEAM: f64;
    /// The least radius of curvature.
    const TIGHTEST_RADIUS: f64;

    /// The position whose outward direction is `normal`.
    fn embed(normal: [f64; 3]) -> [f64; 3];
    /// The length of the shortest path.
    fn arc(a: &Place, b: &Place) -> f64;
    /// The longitude and latitude in the middle of that path.
    fn halfway(a: &Place, b: &Place) -> [f64; 2];

    /// The place at a longitude and latitude.
    #[inline]
    fn place(lon: f64, lat: f64) -> Place {
        Place { lon, lat, position: Self::embed(normal(lon, lat)) }
    }
}

/// The unit vector that points up at a longitude and latitude.
#[inline]
pub fn normal(lon: f64, lat: f64) -> [f64; 3] {
    let ([sin_lon, cos_lon], [sin_lat, cos_lat]) = (sin_cos(lon), sin_cos(lat));
    [cos_lat * cos_lon, cos_lat * sin_lon, sin_lat]
}

const RECIPROCAL_FACTORIALS: [f64; 18] = {
    let (mut all, mut factorial, mut n) = ([1.0; 18], 1.0, 1);
    while n < all.len() {
        factorial *= n as f64;
        all[n] = 1.0 / factorial;
        n += 1;
    }
    all
};

/// The sine and cosine of an angle of a few turns at most, in degrees.
///
/// Taking out right angles is exact in degrees, so a pole is one place whatever its longitude. What
/// is left needs only a short series, which is several times quicker than the general routine.
#[inline(always)]
fn sin_cos(degrees: f64) -> [f64; 2] {
    let quarters = (degrees / 90.0 + 0.5f64.copysign(degrees)) as i32;
    let x = (degrees - 90.0 * f64::from(quarters)).to_radians();
    let (squared, fourth) = (x * x, (x * x) * (x * x));
    let series = |first: usize| {
        let term = |power: usize| RECIPROCAL_FACTORIALS[first + power];
        let pair =
            |sum: f64, &power: &usize| sum * fourth + (term(power) - squared * term(power + 2));
        [12, 8, 4, 0].iter().fold(term(16), pair)
    };
    let (sin, cos) = (x * series(1), series(0));
    let cycle = [sin, cos, -sin, -cos];
    [cycle[(quarters & 3) as usize], cycle[((quarters + 1) & 3) as usize]]
}

/// The arc of a circle over a chord, if the chord is under a hundredth of the radius: there the
/// series is exact to rounding.
#[inline]
fn short_arc(a: &Place, b: &Place, radius: f64) -> Option<f64> {
    let squared = a.position.chord_squared(&b.position);
    let bend = squared * (1.0 / (radius * radius));
    (bend < 1e-4).then(|| squared.sqrt() * (1.0 + bend * (1.0 / 24.0 + bend * (3.0 / 640.0))))
}

/// The direction between two normals. Antipodes have many, of which this picks one.
fn bisector(a: &Place, b: &Place) -> [f64; 2] {
    let (from, to) = (normal(a.lon, a.lat), normal(b.lon, b.lat));
    let [x, y, z] = Vector::from_fn(|axis| from[axis] + to[axis]);
    if x * x + y * y + z * z < 1e-24 {
        return [a.lon + 90.0, 0.0];
    }
    [y.atan2(x).to_degrees(), z.atan2((x * x + y * y).sqrt()).to_degrees()]
}

impl Surface for Sky {
    const SEAM: f64 = 0.0;
    /// One radian, so that arcs come out in arcseconds.
    const TIGHTEST_RADIUS: f64 = 180.0 * 3600.0 / std::f64::consts::PI;

    #[inline]
    fn embed(normal: [f64; 3]) -> [f64; 3] {
        normal.map(|coordinate| coordinate * Self::TIGHTEST_RADIUS)
    }

    #[inline]
    fn arc(a: &Place, b: &Place) -> f64 {
        short_arc(a, b, Self::TIGHTEST_RADIUS).unwrap_or_else(|| {
            // Unlike an arcsine of the chord, this stays accurate up to the antipode.
            let chord = a.position.chord_squared(&b.position).sqrt();
            let to_antipode = a.position.chord_squared(&b.position.map(|value| -value)).sqrt();
            2.0 * chord.atan2(to_antipode) * Self::TIGHTEST_RADIUS
        })
    }

    fn halfway(a: &Place, b: &Place) -> [f64; 2] {
        bisector(a, b)
    }
}

const EQUATORIAL_RADIUS: f64 = 6_378_137.0;
const FLATTENING: f64 = 1.0 / 298.257_223_563;
const ECCENTRICITY_SQUARED: f64 = FLATTENING * (2.0 - FLATTENING);
/// Within 0.6% of every radius of curvature, so a short arc on it errs by under 5 parts in 10⁸.
const MEAN_RADIUS: f64 = 6_371_008.8;

impl From<&Place> for geo::Point {
    fn from(place: &Place) -> Self {
        Self::new(place.lon, place.lat)
    }
}

impl Surface for Earth {
    const SEAM: f64 = -180.0;
    /// That of a meridian at the equator.
    const TIGHTEST_RADIUS: f64 = EQUATORIAL_RADIUS * (1.0 - ECCENTRICITY_SQUARED);

    #[inline]
    fn embed([x, y, z]: [f64; 3]) -> [f64; 3] {
        let to_axis = EQUATORIAL_RADIUS / (1.0 - ECCENTRICITY_SQUARED * z * z).sqrt();
        [to_axis * x, to_axis * y, to_axis * (1.0 - ECCENTRICITY_SQUARED) * z]
    }

    #[inline]
    fn arc(a: &Place, b: &Place) -> f64 {
        short_arc(a, b, MEAN_RADIUS).unwrap_or_else(|| Geodesic.distance(a.into(), b.into()))
    }

    fn halfway(a: &Place, b: &Place) -> [f64; 2] {
        // Over a kilometre, the bisector strays from the geodesic's middle by under 2 mm.
        if a.position.chord_squared(&b.position) < 1e6 {
            return bisector(a, b);
        }
        Geodesic.point_at_ratio_between(a.into(), b.into(), 0.5).into()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_series_is_exact_to_rounding() {
        for degrees in (-7200..=7200).map(|step| f64::from(step) * 0.1001) {
            let ([sin, cos], exact) =
                (super::sin_cos(degrees), (degrees % 360.0).to_radians().sin_cos());
            assert!((sin - exact.0).abs().max((cos - exact.1).abs()) < 1e-15, "{degrees}");
        }
        assert_eq!(
            [90.0, -90.0, 180.0].map(super::sin_cos),
            [[1.0, 0.0], [-1.0, 0.0], [0.0, -1.0]]
        );
    }
}
