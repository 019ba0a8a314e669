//! Choosing a space at run time.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::space::{Earth, Plane, Shape, Sky, Space, Volume};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
pub enum SpaceKind {
    Plane,
    /// Chosen by naming a `z` field.
    #[value(skip)]
    Volume,
    Earth,
    Sky,
}

impl SpaceKind {
    /// What a point's coordinates are called.
    pub fn axes(self) -> &'static [&'static str] {
        match self {
            Self::Plane => &["x", "y"],
            Self::Volume => &["x", "y", "z"],
            Self::Earth => &["lon", "lat"],
            Self::Sky => &["ra", "dec"],
        }
    }

    pub fn is_flat(self) -> bool {
        matches!(self, Self::Plane | Self::Volume)
    }
}

impl fmt::Display for SpaceKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Plane => "on the plane",
            Self::Volume => "in three dimensions",
            Self::Earth => "on the earth",
            Self::Sky => "on the sky",
        })
    }
}

/// A column of shapes, all in one space.
#[derive(Debug)]
pub enum Shapes {
    Plane(Vec<Shape<Plane>>),
    Volume(Vec<Shape<Volume>>),
    Earth(Vec<Shape<Earth>>),
    Sky(Vec<Shape<Sky>>),
}

impl Shapes {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Plane(shapes) => size_of_val(&shapes[..]),
            Self::Volume(shapes) => size_of_val(&shapes[..]),
            Self::Earth(shapes) => size_of_val(&shapes[..]),
            Self::Sky(shapes) => size_of_val(&shapes[..]),
        }
    }
}

/// Ties a space's type to its run-time name.
pub trait Named: Space {
    const KIND: SpaceKind;

    fn wrap(shapes: Vec<Shape<Self>>) -> Shapes;
    /// The column, or nothing if it is in another space.
    fn column(shapes: &Shapes) -> &[Shape<Self>];
}

macro_rules! name_spaces {
    ($($space:ident)*) => {$(
        impl Named for $space {
            const KIND: SpaceKind = SpaceKind::$space;

            fn wrap(shapes: Vec<Shape<Self>>) -> Shapes {
                Shapes::$space(shapes)
            }

            #[inline]
            fn column(shapes: &Shapes) -> &[Shape<Self>] {
                if let Shapes::$space(shapes) = shapes { shapes } else { &[] }
            }
        }
    )*};
}
name_spaces!(Plane Volume Earth Sky);

/// Calls `function::<S>(arguments)` with the space that `kind` names.
macro_rules! in_space {
    ($kind:expr, $function:ident($($argument:expr),*)) => {{
        use $crate::io::spaces::SpaceKind;
        match $kind {
            SpaceKind::Plane => $function::<$crate::space::Plane>($($argument),*),
            SpaceKind::Volume => $function::<$crate::space::Volume>($($argument),*),
            SpaceKind::Earth => $function::<$crate::space::Earth>($($argument),*),
            SpaceKind::Sky => $function::<$crate::space::Sky>($($argument),*),
        }
    }};
}
pub(crate) use in_space;
