/* A case is a point: its operations for each byte, against its operations a second. Both axes are
 * logarithmic, so the point's height below the roof is its share of the ceiling. */
#include "roofline.h"

#include "output.h"

#include <math.h>
#include <string.h>

/* In pixels, from the top left. */
static const int WIDTH = 860;
static const int HEIGHT = 540;
static const int LEFT = 84;
static const int RIGHT = 836;
static const int TOP = 64;
static const int BOTTOM = 452;
static const int LEGEND_STEP = 20;

/* In decades, between the axes' ends and what is drawn. */
static const double MARGIN = 0.25;

/* Okabe and Ito's colours, which colour-blind readers can tell apart. The shapes differ too. */
static const struct marker {
    const char *colour, *outline;
} markers[] = {
    {"#000000", "M-2-6h4v4h4v4h-4v4h-4v-4h-4v-4h4z"},
    {"#0072b2", "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0z"},
    {"#d55e00", "M-4-4h8v8h-8z"},
    {"#009e73", "M0-5.5l5.5 9.5h-11z"},
    {"#cc79a7", "M0-6l5 6l-5 6l-5-6z"},
    {"#e69f00", "M0 5.5l5.5-9.5h-11z"},
};

/* The logarithms of an axis's ends. */
struct axis {
    double low, high;
};

struct plot {
    FILE *file;
    const struct bench *bench;
    struct axis x, y;
};

static double intensity_of(const struct bench_result *result)
{
    return result->operations / result->bytes;
}

static double rate_of(const struct bench_result *result)
{
    return result->operations / result->seconds.median;
}

static double roof_at(const struct bench *bench, double intensity)
{
    const double memory = intensity * bench->ceilings.copy.median;
    return bench->arithmetic_ceiling > 0 ? fmin(memory, bench->arithmetic_ceiling) : memory;
}

static void include(struct axis *axis, double value)
{
    axis->low = fmin(axis->low, log10(value) - MARGIN);
    axis->high = fmax(axis->high, log10(value) + MARGIN);
}

static void fit_axes(struct plot *plot)
{
    const struct bench *bench = plot->bench;
    plot->x = plot->y = (struct axis){INFINITY, -INFINITY};
    for (size_t i = 0; i < bench->result_count; i++) {
        include(&plot->x, intensity_of(&bench->results[i]));
        include(&plot->y, rate_of(&bench->results[i]));
    }
    if (bench->arithmetic_ceiling > 0) {
        const double ridge = bench->arithmetic_ceiling / bench->ceilings.copy.median;
        include(&plot->x, ridge);
        include(&plot->x, ridge / 10); /* The slope needs room for its label. */
    }
    plot->x = (struct axis){floor(plot->x.low), ceil(plot->x.high)};
    include(&plot->y, roof_at(bench, pow(10, plot->x.low)));
    include(&plot->y, roof_at(bench, pow(10, plot->x.high)));
    /* The slope spans a decade at least, so this leaves two ticks to read the scale by. */
    plot->y.low = floor(plot->y.low);
}

static double across(const struct plot *plot, double intensity)
{
    return LEFT + (RIGHT - LEFT) * (log10(intensity) - plot->x.low) / (plot->x.high - plot->x.low);
}

static double down(const struct plot *plot, double rate)
{
    return BOTTOM - (BOTTOM - TOP) * (log10(rate) - plot->y.low) / (plot->y.high - plot->y.low);
}

/* A device's name is its maker's, and may hold anything. */
static void put_escaped(FILE *file, const char *text)
{
    for (; *text; text++)
        if (strchr("<>&", *text))
            fprintf(file, "&#%d;", *text);
        else
            fputc(*text >= ' ' && *text <= '~' ? *text : '?', file);
}

static void draw_heading(const struct plot *plot)
{
    const struct bench *bench = plot->bench;
    fprintf(plot->file,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
            "font-family='sans-serif' font-size='13' fill='#222'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n"
            "<text x='%d' y='28' font-size='17' font-weight='bold'>Rafter on ",
            WIDTH, HEIGHT, WIDTH, HEIGHT, LEFT);
    put_escaped(plot->file, bench->device.info.name);
    fprintf(plot->file,
            "</text>\n<text x='%d' y='48'>Each point is a case of rafter bench%s, on the %s path. "
            "The roof was measured in the same run.</text>\n",
            LEFT, bench->quick ? " --quick" : "", bench->device.info.path);
}

static void draw_axes(const struct plot *plot)
{
    for (int power = (int)plot->x.low; power <= plot->x.high; power++) {
        const double x = across(plot, pow(10, power));
        fprintf(plot->file,
                "<path class='x' d='M%.1f %dV%d' stroke='#ddd'/>"
                "<text x='%.1f' y='%d' text-anchor='middle'>%g</text>\n",
                x, TOP, BOTTOM, x, BOTTOM + 18, pow(10, power));
    }
    for (int power = (int)plot->y.low; power <= plot->y.high; power++) {
        const double y = down(plot, pow(10, power));
        fprintf(plot->file,
                "<path class='y' d='M%d %.1fH%d' stroke='#ddd'/>"
                "<text x='%d' y='%.1f' text-anchor='end'>%g</text>\n",
                LEFT, y, RIGHT, LEFT - 8, y + 4, pow(10, power - 12));
    }
    fprintf(plot->file,
            "<path d='M%d %dV%dH%d' fill='none' stroke='#888'/>\n"
            "<text x='%d' y='%d' text-anchor='middle'>Operations for each byte that must move"
            "</text>\n<text transform='translate(22 %d) rotate(-90)' text-anchor='middle'>"
            "Trillions of operations a second</text>\n",
            LEFT, TOP, BOTTOM, RIGHT, (LEFT + RIGHT) / 2, BOTTOM + 40, (TOP + BOTTOM) / 2);
}

static void draw_roof(const struct plot *plot)
{
    const struct bench *bench = plot->bench;
    const double copy = bench->ceilings.copy.median;
    const bool has_ridge = bench->arithmetic_ceiling > 0;
    const double ridge = has_ridge ? bench->arithmetic_ceiling / copy : pow(10, plot->x.high);
    const double start = down(plot, pow(10, plot->x.low) * copy);
    const double x = across(plot, ridge);
    const double y = down(plot, ridge * copy);
    fprintf(plot->file,
            "<polyline points='%d,%.1f %.1f,%.1f %d,%.1f' fill='none' stroke='#222' "
            "stroke-width='2'/>\n<text transform='translate(%.1f %.1f) rotate(%.1f)' y='-12' "
            "text-anchor='middle'>Memory: %.4g GB/s, by a copy</text>\n",
            LEFT, start, x, y, RIGHT, y, (LEFT + x) / 2, (start + y) / 2,
            atan2(y - start, x - LEFT) * 180 / M_PI, copy / 1e9);
    if (has_ridge)
        fprintf(plot->file,
                "<text x='%d' y='%.1f' text-anchor='end'>The best bfloat16 product: %.4g TFLOP/s"
                "</text>\n",
                RIGHT, y - 12, bench->arithmetic_ceiling / 1e12);
    fprintf(plot->file, "<text x='%d' y='%d' font-size='12' fill='#555'>%s</text>\n", LEFT,
            HEIGHT - 18,
            !has_ridge ? "The roof has no flat part, which only addmm measures."
            : bench->device.number == RAFTER_CPU
                ? "An element that is only moved counts as one operation."
                : "An element that is only moved counts as one operation. Only work on tensor "
                  "cores can reach the flat part.");
}

static void open_marker(FILE *file, int kind, double x, double y)
{
    const struct marker *marker = &markers[kind % COUNT_OF(markers)];
    fprintf(file,
            "<path transform='translate(%.1f %.1f)' d='%s' fill='%s' fill-opacity='0.85' "
            "stroke='white' stroke-width='0.7'>",
            x, y, marker->outline, marker->colour);
}

/* An operation's results follow each other. The legend is in the corner that the roof cuts off. */
static void draw_results(const struct plot *plot)
{
    const struct bench_result *results = plot->bench->results;
    int kind = -1;
    for (size_t i = 0; i < plot->bench->result_count; i++) {
        const struct bench_result *result = &results[i];
        if (i == 0 || strcmp(result->operation, results[i - 1].operation) != 0) {
            const int y = TOP + LEGEND_STEP * (++kind + 1);
            open_marker(plot->file, kind, LEFT + 20, y);
            fprintf(plot->file, "</path><text x='%d' y='%d'>%s</text>\n", LEFT + 34, y + 4,
                    result->operation);
        }
        open_marker(plot->file, kind, across(plot, intensity_of(result)),
                    down(plot, rate_of(result)));
        fprintf(plot->file, "<title>%s %s: %.1f us, %.3g%% of the roof</title></path>\n",
                result->operation, result->name, result->seconds.median * 1e6,
                100 * rate_of(result) / roof_at(plot->bench, intensity_of(result)));
    }
}

int write_roofline(const struct bench *bench, const char *path)
{
    struct output output = {0};
    int status = output_open(&output, path);
    if (status == EXIT_OK) {
        struct plot plot = {.file = output.stream, .bench = bench};
        fit_axes(&plot);
        draw_heading(&plot);
        draw_axes(&plot);
        draw_roof(&plot);
        draw_results(&plot);
        fputs("</svg>\n", plot.file);
        status = output_commit(&output);
    }
    output_close(&output);
    return status;
}
